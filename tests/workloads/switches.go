// switches SECONDS KIND...: spends that time in each named way in which Go changes stacks.
package main

/*
extern void callBack(int depth);

// Go's own thread-local variable is then not next to the thread pointer.
static __thread volatile unsigned long sink;

__attribute__((noinline)) static void spin_in_c(void)
{
#ifdef __x86_64__
	// Neither the frame pointer nor Go's register for g is left.
	__asm__ volatile("xor %%ebp, %%ebp; xor %%r14d, %%r14d" : : : "rbp", "r14");
#endif
	for (int i = 0; i < 100000; i++)
		sink += i;
}

__attribute__((noinline)) static void bridge(int depth)
{
	callBack(depth);
	sink++;
}
*/
import "C"

import (
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink uint64
var kept []byte

//go:noinline
func spin() {
	for i := uint64(0); i < 100000; i++ {
		sink += i
	}
}

//go:noinline
func inC() { C.spin_in_c() }

// Go calls C calls Go calls C calls Go, which then works in both languages.
//
//go:noinline
func inCallback() { C.bridge(1) }

//export callBack
func callBack(depth C.int) {
	if depth > 0 {
		C.bridge(depth - 1)
	} else {
		spin()
		inC()
	}
}

// Large objects are allocated on the system stack.
//
//go:noinline
func inSystemStack() {
	for i := 0; i < 100; i++ {
		kept = make([]byte, 40000)
	}
}

//go:noinline
func inVDSO() {
	for i := 0; i < 10000; i++ {
		sink += uint64(time.Now().Nanosecond())
	}
}

//go:noinline
func inSignal() {
	for i := 0; i < 100; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1)
	}
}

//go:noinline
func inScheduler() {
	for i := 0; i < 1000; i++ {
		runtime.Gosched()
	}
}

//go:noinline
func recurse(depth int) {
	if depth > 0 {
		recurse(depth - 1)
	}
	sink++
}

//go:noinline
func inGrowth() {
	done := make(chan bool)
	go func() {
		recurse(1000)
		done <- true
	}()
	<-done
}

func cpuSeconds() float64 {
	var usage syscall.Rusage

	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	kinds := map[string]func(){
		"c": inC, "callback": inCallback, "systemstack": inSystemStack, "vdso": inVDSO,
		"signal": inSignal, "scheduler": inScheduler, "growth": inGrowth,
	}
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)

	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	for _, kind := range os.Args[2:] {
		for end := cpuSeconds() + seconds; cpuSeconds() < end; {
			kinds[kind]()
		}
	}
}
