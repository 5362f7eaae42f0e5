#!/bin/sh
# Python's frames, on each kernel and machine.

perfrecd-ctl record --json --call-graph auto -e cpu-clock -F 199 -o s -- \
	python3 /srv/split.py 6 threads >output
