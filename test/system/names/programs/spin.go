// For each line of input, spins in a method, with a function inlined into it.
package main

import (
	"bufio"
	"fmt"
	"os"
)

type counter struct{ sum uint64 }

func step(c *counter, i uint64) {
	c.sum = (c.sum*c.sum + i) % (i | 1) // in step
}

//go:noinline
func (c *counter) hot() {
	for i := uint64(0); i < 30000000; i++ {
		step(c, i) // in hot
	}
}

var also = func() {}

func main() {
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		new(counter).hot()
		also()
		fmt.Println("done")
	}
}
