// Leaves its goroutine's stack: first to call C, and then for work of the runtime's.
package main

// #cgo CFLAGS: -O1 -fno-omit-frame-pointer
// __attribute__((noinline)) void spin(void) { for (volatile int i = 0; i < 100000000; i++); }
import "C"
import "runtime"

//go:noinline
func inC() {
	C.spin()
}

//go:noinline
func onSystemStack() {
	text := make([]byte, 4096)
	for i := 0; i < 50000; i++ {
		runtime.Stack(text, false)
	}
}

func main() {
	inC()
	onSystemStack()
}
