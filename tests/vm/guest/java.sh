#!/bin/sh
# HotSpot's frames on this architecture. Nothing has made the links and the archive of classes.
java=$(echo /usr/lib/jvm/java-17-openjdk-*/bin/java)

record() {
	name=$1
	shift
	rm -f /run/gate
	mkfifo /run/gate
	"$java" -XX:+UseG1GC -Xmx64m -cp /java.jar "$@" </run/gate >"$name.out" &
	held=$!
	exec 3>/run/gate
	await grep -qs ready "$name.out"
	(
		await test -d "$name"
		sleep 1
		echo >&3
	) &
	ctl record -o "$name" --call-graph auto -e cpu-clock -F 499 -p "$held" >"$name.status"
	wait
}

record split Split 5 1000
record calls -XX:-Inline -XX:CompileCommand=exclude,Calls::ab -XX:CompileCommand=exclude,Calls::acd Calls 12
