// Works for a CPU time in one of the ways in which Go changes stacks.
package main

// void calls_back(int depth);
// void on_own_thread(void);
import "C"

import (
	"math/rand"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

var sink int

//go:noinline
func leaf() {
	for i := 100000 + rand.Intn(100000); i > 0; i-- {
		sink += i * i
	}
}

//export callback
func callback(depth C.int) {
	if depth > 0 {
		C.calls_back(depth - 1)
	} else {
		leaf()
	}
}

//go:noinline
func dive(n int) int {
	var room [64]int
	room[n%64] = n
	if n == 0 {
		return 0
	}
	return dive(n-1) + room[(n+1)%64]
}

func grow() {
	done := make(chan int)
	for i := 0; i < 100; i++ {
		go func() { done <- dive(30 + rand.Intn(30)) }()
		sink += <-done
	}
}

func raise() {
	for i := 0; i < 100; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1)
	}
}

func main() {
	var usage syscall.Rusage

	runtime.GOMAXPROCS(1)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	for usage.Utime.Nano()+usage.Stime.Nano() < 400e6 {
		switch os.Args[1] {
		case "callback":
			C.calls_back(1)
		case "thread":
			C.on_own_thread()
		case "grow":
			grow()
		case "signal":
			raise()
		}
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
