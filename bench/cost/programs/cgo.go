// Encodes and sorts in Go, and compresses with zlib through cgo, for ever.
package main

// #cgo LDFLAGS: -lz
// #include <zlib.h>
import "C"

import (
	"encoding/json"
	"math/rand"
	"sort"
)

func main() {
	packed := make([]C.Bytef, 1<<20)
	for {
		numbers := rand.Perm(20000)
		sort.Ints(numbers[:10000])
		text, _ := json.Marshal(numbers)
		size := C.uLongf(len(packed))
		C.compress2(&packed[0], &size, (*C.Bytef)(&text[0]), C.uLong(len(text)), 1)
	}
}
