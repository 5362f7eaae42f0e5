// Once a line comes, runs each kind of frame for a time, under a function whose name begins with "with".
"use strict";

const crypto = require("crypto");
const fs = require("fs");
const vm = require("vm");
const { Worker, isMainThread, workerData } = require("worker_threads");

const seconds = Number(isMainThread ? process.argv[2] : workerData);

// Of this thread, as V8's compilers and collectors have others.
function cpuSeconds() { return parseInt(fs.readFileSync("/proc/thread-self/schedstat", "latin1")) / 1e9; }

function repeat(step) {
    const end = cpuSeconds() + seconds;
    while (cpuSeconds() < end)
        for (let i = 0; i < 4; i++) step((20000 * (0.5 + Math.random())) | 0);
}

function spin(n) {
    let s = 1;
    for (let i = 0; i < 20 * n; i++) s = (Math.imul(s, 31) + i) | 0;
    return s;
}

function root(x) { return Math.sqrt(x) / (x + 1); }
function middle(x) { return root(x + 2); }
function withInlining(n) {
    let s = 1;
    for (let i = 0; i < n; i++) s = middle(s);
    return s;
}

// These are too many to inline, so their prologues and epilogues take much of the time.
const tiny = [function one(x) { return x + 1; }, function two(x) { return x + 2; }, function three(x) { return x + 3; }];
function withTinyCalls(n) {
    let s = 0;
    for (let i = 0; i < n; i++) s = tiny[i % 3](s);
    return s;
}

const kept = [];
function makeItem(i) { return { i, list: [i, i + 1], closure: () => i }; }
function withGarbage(n) {
    for (let i = 0; i < n; i++) kept[(Math.random() * 100000) | 0] = makeItem(i);
    if (n % 8 === 0) global.gc?.();
}

const text = "abcdefghij".repeat(2000);
function withRegexp(n) { return /[a-j]{1,30}x?\d/.test(text.slice(n % 1000)); }

function byValue(a, b) { return spin(20) && a - b; }
function withBuiltin(n) { return Array.from({ length: n >> 7 }, Math.random).sort(byValue); }

function withCallback(n) { return JSON.stringify([{ toJSON() { return spin(n); } }]); }

const block = Buffer.alloc(1 << 20);
function withOpenssl(n) { return crypto.createHash("sha512").update(block.subarray(n)).digest(); }

function runIt(callback) { return callback(); }
function withAnonymous(n) {
    runIt(() => spin(n));
    runIt(() => spin(n));
}

// Its source is a slice of a two-byte string, and V8 infers its name in pieces.
const wide = vm.runInThisContext("xx\n\nvar 表 = { é: {} };\n表.é.𝒇 = function (spin, n) { return spin(n) + 1; }".slice(2),
    { filename: "/srv/" + "файлы/".repeat(3) + "wide.js" });
function withStrings(n) { return wide(spin, n); }

function descend(depth, n) { return depth ? descend(depth - 1, n) + 1 : spin(n); }
function withDepth(n) { return descend(150, n); }

async function withAwait() {
    await null;
    repeat(spin);
}

function withWorker(n) { return spin(n); }

if (isMainThread) {
    console.log("ready");
    fs.readSync(0, Buffer.alloc(1));
    for (const kind of [withInlining, withTinyCalls, withGarbage, withRegexp, withBuiltin, withCallback, withOpenssl,
        withAnonymous, withStrings, withDepth]) repeat(kind);
    withAwait().then(() => new Worker(__filename, { workerData: seconds }));
} else {
    repeat(withWorker);
}
