// dozers: twenty goroutines, whose stacks lie side by side, sleep at depths that keep changing.
package main

import (
	"syscall"
	"time"
)

//go:noinline
func doze(depth int) {
	if depth > 0 {
		doze(depth - 1)
	} else {
		syscall.Nanosleep(&syscall.Timespec{Nsec: 100000}, nil)
	}
}

func main() {
	for i := 0; i < 20; i++ {
		go func() {
			for round := 0; ; round++ {
				doze(round % 5)
				time.Sleep(time.Millisecond)
			}
		}()
	}
	time.Sleep(2 * time.Second)
}
