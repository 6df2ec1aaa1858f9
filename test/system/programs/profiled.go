// Writes each kind of profile that Go's runtime has into the folder that is its argument.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

var kept [][]byte
var sink uint64

func mix(x uint64) uint64 { return x*x%1000003 + 7 } // is inlined

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

//go:noinline
func burn(depth int, length time.Duration) {
	if depth > 0 {
		burn(depth-1, length)
		return
	}
	for end := cpuTime() + length; cpuTime() < end; {
		for i := 0; i < 1000000; i++ {
			sink = mix(sink)
		}
	}
}

//go:noinline
func allocate() {
	for i := 0; i < 300; i++ {
		if block := make([]byte, 1000+i); i%3 == 0 {
			kept = append(kept, block)
		}
	}
}

//go:noinline
func contend() {
	var lock sync.Mutex
	var all sync.WaitGroup
	for i := 0; i < 4; i++ {
		all.Add(1)
		go func() {
			lock.Lock()
			time.Sleep(10 * time.Millisecond)
			lock.Unlock()
			all.Done()
		}()
	}
	all.Wait()
}

func create(name string) *os.File {
	file, err := os.Create(os.Args[1] + "/" + name)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	pprof.StartCPUProfile(create("cpu"))
	for depth, tenant := range []string{"small", "large"} {
		pprof.Do(context.Background(), pprof.Labels("tenant", tenant), func(context.Context) {
			burn(3*depth, time.Duration(1+depth)*100*time.Millisecond)
		})
	}
	pprof.StopCPUProfile()
	pprof.Lookup("heap").WriteTo(create("early-heap"), 0)
	allocate()
	contend()
	runtime.GC()
	runtime.GC()
	for _, name := range []string{"heap", "allocs", "mutex", "block", "goroutine"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
	pprof.Lookup("heap").WriteTo(create("legacy"), 1)
}
