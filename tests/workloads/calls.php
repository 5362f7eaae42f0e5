<?php
// Each way in which PHP enters and leaves a function, as often as it can: calls.php SECONDS
function add($n) { return $n + 1; }
function twice($n) { return add(abs(add($n))); }
function calls() { for ($i = 0; $i < 6000; $i++) twice(add($i)); }

function compare($a, $b) { return $a <=> $b; }
function sorts() { $all = range(0, 1000); shuffle($all); usort($all, 'compare'); }

function counter() { for ($i = 0; $i < 200; $i++) yield add($i); }
function middle() { yield from counter(); }
function outer() { yield from middle(); }
function consume($numbers) { foreach ($numbers as $number); }
function step($numbers) { for (; $numbers->valid(); $numbers->next()); }
function generators() { for ($i = 0; $i < 15; $i++) { consume(outer()); step(counter()); } }

function pause() { for ($i = 0; $i < 20; $i++) add($i); Fiber::suspend(); }
function task() { for ($i = 0; $i < 700; $i++) pause(); }
function fibers() { $fiber = new Fiber('task'); for ($fiber->start(); !$fiber->isTerminated(); $fiber->resume()); }

function fail() { throw new LogicException(); }
function attempt() { try { fail(); } finally { add(1); } }
function exceptions() { for ($i = 0; $i < 1500; $i++) try { attempt(); } catch (LogicException) {} }

class Magic {
    function __call($name, $arguments) { return add(1); }
    function __get($name) { return add(2); }
    function __destruct() { add(3); }
}
function magic() { for ($i = 0; $i < 2000; $i++) { $it = new Magic(); $it->absent($it->missing); unset($it); } }

function cpu_time() { $used = getrusage(); return $used['ru_utime.tv_sec'] + $used['ru_utime.tv_usec'] / 1e6; }

echo "ready\n";
for ($end = cpu_time() + $argv[1]; cpu_time() < $end;) {
    ['calls', 'sorts', 'generators', 'fibers', 'exceptions', 'magic'][mt_rand(0, 5)]();
}
