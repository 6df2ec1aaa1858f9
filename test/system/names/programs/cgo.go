// Built together with spin.go, it adds as much work in C.
package main

/*
static volatile unsigned long sink;

__attribute__((noinline)) void hot_in_c(void)
{
    for (unsigned long i = 0; i < 100000000; i++)
        sink += i;
}
*/
import "C"

func init() {
	also = func() { C.hot_in_c() }
}
