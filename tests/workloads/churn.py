"""Makes a class and a function, runs them for a moment and frees them, over and over: churn.py SECONDS

Each pair has a number of its own, in its names and its file's, but the size of
the last pair, so it gets the same addresses. It prints when each began, by CLOCK_MONOTONIC.
"""
import gc
import json
import sys
import time

SOURCE = """
class Kind{n:05}:
    def run(self):
        for i in range(40000): pass
def call{n:05}():
    Kind{n:05}().run()
"""

began = []
gc.freeze()
while time.process_time() < float(sys.argv[1]):
    names = {}
    exec(compile(SOURCE.format(n=len(began)), f"made{len(began):05}.py", "exec"), names)
    began.append(time.monotonic())
    names[f"call{len(began) - 1:05}"]()
    names.clear()
    gc.collect()
print(json.dumps(began))
