// Works for a CPU time in one of the ways in which Go changes stacks.
package main

// void calls_back(int depth);
// void calls_move(void);
// void sorts(void);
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
	} else if os.Args[1] == "sort" {
		C.sorts()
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

//go:noinline
func bystander(n int, ready, release chan int) {
	if n > 0 {
		bystander(n-1, ready, release)
	} else {
		ready <- 0
		<-release
	}
}

// Outgrows the stack from which C was called, and has other goroutines take that over.
//
//export moves
func moves() {
	ready, release := make(chan int), make(chan int)
	sink += dive(10)
	for i := 0; i < 8; i++ {
		go bystander(5+rand.Intn(20), ready, release)
		<-ready
	}
	leaf()
	close(release)
}

//go:noinline
func move(done chan int) {
	C.calls_move()
	done <- 0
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
	// With a second argument, it runs until it is killed.
	for len(os.Args) > 2 || usage.Utime.Nano()+usage.Stime.Nano() < 400e6 {
		switch os.Args[1] {
		case "callback", "sort":
			C.calls_back(1)
		case "nested":
			C.calls_back(20)
		case "move":
			done := make(chan int)
			go move(done)
			<-done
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
