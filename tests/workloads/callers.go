// callers SECONDS: all its time is in leaf, which has no frame. 70% comes from direct, and 30%
// from the bottom of a recursion that is larger than any copy of the stack.
package main

import (
	"os"
	"strconv"
	"syscall"
)

const tenth = 1000000

var sink uint64

//go:noinline
func leaf(rounds uint64) uint64 {
	value := rounds
	for i := uint64(0); i < rounds; i++ {
		value = value*value + i
	}
	return value
}

//go:noinline
func direct() {
	sink += leaf(7 * tenth)
}

//go:noinline
func deep(depth int) {
	var large [2000]byte

	large[sink%2000] = 1
	if depth > 0 {
		deep(depth - 1)
	} else {
		sink += leaf(3 * tenth)
	}
	sink += uint64(large[depth])
}

func cpuSeconds() float64 {
	var usage syscall.Rusage

	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for cpuSeconds() < seconds {
		direct()
		deep(39)
	}
}
