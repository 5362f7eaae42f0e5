"""A fixed amount of ordinary Python work, 20 calls deep, for each line of input: mixed.py ROUNDS

It prints "ready" first, and then the seconds that each took.
"""
import sys
import time


def count_words(words):
    counts = {}
    for word in words * 30:
        counts[word] = counts.get(word, 0) + 1
    return counts


def checksum(words):
    value = 0
    for word in words * 6:
        for letter in word:
            value = (value * 31 + ord(letter)) % 65521
    return value


def render(words):
    lines = []
    for number, word in enumerate(words * 6):
        lines.append(f"{number:6} {word.title():>12}")
    return "\n".join(lines)


def sieve(limit):
    marked = set()
    for step in range(2, 40):
        for multiple in range(step * step, limit, step):
            marked.add(multiple)
    return marked


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def handle(words, depth):
    if depth:
        return handle(words, depth - 1)
    return count_words(words), checksum(words), render(words), sieve(12000), fibonacci(21)


print("ready", flush=True)
for _ in sys.stdin:
    began = time.monotonic()
    for _ in range(int(sys.argv[1])):
        handle([f"w{i * 7919 % 500}" for i in range(1000)], 18)
    print(time.monotonic() - began, flush=True)
