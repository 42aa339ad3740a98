// 70% of its time is in main.hotA, and 30% in main.(*Worker).hotB, until it is killed.
package main

var sink uint64

type Worker struct{ rounds uint64 }

//go:noinline
func hotA(rounds uint64) {
	value := rounds
	for i := uint64(0); i < rounds; i++ {
		value = value*value + i
	}
	sink = value
}

//go:noinline
func (worker *Worker) hotB() {
	value, rounds := worker.rounds, worker.rounds
	for i := uint64(0); i < rounds; i++ {
		value = value*value + i
	}
	sink = value
}

func main() {
	worker := &Worker{3000000}
	for {
		hotA(7000000)
		worker.hotB()
	}
}
