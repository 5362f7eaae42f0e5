// An Express server that is its own client, for some seconds of CPU time. Five functions take most of it.
"use strict";

const http = require("http");
const express = require("express");

const goods = Array.from({ length: 2500 }, (_, id) => ({ id, name: `thing <${id * 7919 % 1000}> & co`, cents: id * 37 }));

function distance(a, b) {
    let row = Array.from({ length: b.length + 1 }).fill(0);
    for (let i = 0; i < a.length; i++) {
        const next = [i + 1];
        for (let k = 0; k < b.length; k++) next.push(Math.min(next[k] + 1, row[k + 1] + 1, row[k] + (a[i] !== b[k])));
        row = next;
    }
    return row[b.length];
}

function price(cents) { return `${(cents / 100).toFixed(2)} (${(cents / 120).toFixed(2)} + ${(cents / 600).toFixed(2)})`; }
function page(list) {
    return list.map((each) => `<li>${each.name} ${price(each.cents)}`).join("\n").replace(/[<>]/g, "_").replace(/&/g, "and");
}

const stock = Buffer.alloc(1 << 19, "stock");
function checksum(bytes) {
    let sum = 0;
    for (let i = 0; i < bytes.length; i++) sum = (Math.imul(sum, 31) + bytes[i]) | 0;
    return sum;
}

// How long a tag's hash takes depends on the processor.
const app = express().disable("etag");
app.get("/search/:word", (request, response) => {
    response.json(goods.filter((each) => each.id % 4 === 0 && distance(each.name, request.params.word) < 15));
});
app.get("/list", (request, response) => response.send(page(goods)));
app.get("/goods", (request, response) => response.set("X-Sum", checksum(stock)).json(goods));

function browse(port) {
    const path = ["/search/something", "/list", "/goods"][Math.floor(Math.random() * 3)];
    if (process.cpuUsage().user > process.argv[2] * 1e6) process.exit();
    http.get({ host: "127.0.0.1", port, path }, (response) => response.resume().on("end", () => browse(port)));
}

const server = app.listen(0, "127.0.0.1", () => {
    console.log("ready");
    browse(server.address().port);
});
