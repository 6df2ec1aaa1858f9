// Burns a third of a second of CPU time in a function that has no frame, on a goroutine.
package main

import "syscall"

var sink int

//go:noinline
func leaf() {
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

//go:noinline
func middle() {
	var usage syscall.Rusage
	for usage.Utime.Nano() < 3e8 && syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		leaf()
	}
}

func main() {
	middle()
}
