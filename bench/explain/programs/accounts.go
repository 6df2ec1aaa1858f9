// A server that checks addresses. Release 2 compiles its pattern anew for each.
// Usage: accounts HOST:PORT
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"regexp"
)

const address = `^[a-z0-9._-]+@[a-z0-9-]+(\.[a-z]+)+$`

var release string
var compiled = regexp.MustCompile(address)

func isAddress(text string) bool {
	if release == "2" {
		return regexp.MustCompile(address).MatchString(text)
	}
	return compiled.MatchString(text)
}

func importAccounts(response http.ResponseWriter, _ *http.Request) {
	valid := 0
	for i := 0; i < 2500; i++ {
		if isAddress(fmt.Sprintf("customer.number.%d@mail.example.org", i)) {
			valid++
		}
	}
	fmt.Fprintln(response, valid)
}

func main() {
	http.HandleFunc("/import", importAccounts)
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
