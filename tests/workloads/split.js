// Spends 60%, 30% and 10% of its time in three functions, each under a caller of its own.
"use strict";

const round = Number(process.argv[3] ?? 300000);

function sixty(n) { let s = 1; for (let i = 0; i < n; i++) s = (Math.imul(s, 31) + i) | 0; return s; }
function thirty(n) { let s = 2; for (let i = 0; i < n; i++) s = (Math.imul(s, 31) + i) | 0; return s; }
function ten(n) { let s = 3; for (let i = 0; i < n; i++) s = (Math.imul(s, 31) + i) | 0; return s; }

function callSixty(n) { return sixty(6 * n) + 1; }
function callThirty(n) { return thirty(3 * n) + 1; }
function callTen(n) { return ten(n) + 1; }

function work(seconds) {
    let sum = 0;
    while (process.cpuUsage().user < seconds * 1e6) {
        const n = (round * (0.5 + Math.random())) | 0;
        sum += callSixty(n) + callThirty(n) + callTen(n);
    }
    return sum;
}

console.log(process.pid);
work(Number(process.argv[2]));
