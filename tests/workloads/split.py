"""Spends 60, 30 and 10 percent of its CPU time in three functions: split.py SECONDS [threads|forks]

It prints "ready" first, and at the end what each function really took, as JSON.
"""
import json
import os
import sys
import threading
import time

taken = {"heavy": 0.0, "medium": 0.0, "light": 0.0}


def heavy(rounds):
    total = 0
    for i in range(6 * rounds): total += i * i % 7  # noqa: E701
    return total


class Ledger:
    def medium(self, rounds):
        total = 0
        for i in range(3 * rounds): total += i * i % 7  # noqa: E701
        return total


def light(rounds):
    total = 0
    for i in range(rounds): total += i * i % 7  # noqa: E701
    return total


def by_way_of_c(rounds):
    return sorted([rounds], key=light)


def serve(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for name, call in ("heavy", heavy), ("medium", Ledger().medium), ("light", by_way_of_c):
            began = time.thread_time()
            call(20000)
            taken[name] += time.thread_time() - began


def main(seconds, mode=None):
    print("ready", flush=True)
    if mode == "threads":
        threads = [threading.Thread(target=serve, args=(seconds / 3,)) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    elif mode == "forks":
        serve(seconds / 2)
        for _ in range(10):
            if not os.fork():
                serve(seconds / 20)
                os._exit(0)
            os.wait()
    else:
        serve(seconds)
    print(json.dumps(taken))


if __name__ == "__main__":
    main(float(sys.argv[1]), *sys.argv[2:])
