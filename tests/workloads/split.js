// Spends 60%, 30% and 10% of its time in three functions, each under a caller of its own.
"use strict";

const ROUND = 300000;

function sixty(n) { let s = 1; for (let i = 0; i < n; i++) s = (Math.imul(s, 31) + i) | 0; return s; }
function thirty(n) { let s = 2; for (let i = 0; i < n; i++) s = (Math.imul(s, 31) + i) | 0; return s; }
function ten(n) { let s = 3; for (let i = 0; i < n; i++) s = (Math.imul(s, 31) + i) | 0; return s; }

function callSixty() { return sixty(6 * ROUND) + 1; }
function callThirty() { return thirty(3 * ROUND) + 1; }
function callTen() { return ten(ROUND) + 1; }

function work(seconds) {
    let sum = 0;
    while (process.cpuUsage().user < seconds * 1e6) sum += callSixty() + callThirty() + callTen();
    return sum;
}

console.log(process.pid);
work(Number(process.argv[2]));
