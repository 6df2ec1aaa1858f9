// service PORT FILE: an HTTP service with hundreds of parked threads. /lock takes the file's lock.
package main

import (
	"log"
	"net/http"
	"os"
	"runtime"
	"syscall"
)

const parkedThreads = 300

func park(work chan int) {
	runtime.LockOSThread()
	<-work
}

func takeLock(http.ResponseWriter, *http.Request) {
	file, err := os.Open(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	for syscall.Flock(int(file.Fd()), syscall.LOCK_EX) == syscall.EINTR {
	}
}

func main() {
	work := make(chan int)
	for i := 0; i < parkedThreads; i++ {
		go park(work)
	}
	http.HandleFunc("/lock", takeLock)
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
