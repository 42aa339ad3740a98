// Keeps so many thousands of objects alive, and replaces them. GOGC decides how often it collects.
package main

import (
	"fmt"
	"os"
	"strconv"
)

type order struct {
	seed  int
	lines *[4]int
}

//go:noinline
func makeOrder(seed int) *order {
	for i := 0; i < 400; i++ {
		seed = seed*1103515245 + 12345
	}
	return &order{seed, new([4]int)}
}

func main() {
	thousands, _ := strconv.Atoi(os.Args[1])
	kept := make([]*order, thousands*1000)
	for i := range kept {
		kept[i] = makeOrder(i)
	}
	fmt.Println("ready")
	for i := 0; ; i = (i + 1) % len(kept) {
		kept[i] = makeOrder(i)
	}
}
