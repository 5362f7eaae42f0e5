// Spends 60, 30 and 10 percent of its work in three functions, each under a caller of its own.
// A comment that ends a line names it for the tests.
package main

var sink uint64 = 1

func churn(rounds int) {
	x := sink
	for i := 0; i < rounds; i++ { // loop
		x = x*x%1000003 + 7 // work
	}
	sink = x
}

func middle(rounds int) { churn(rounds) } // middle

type cart struct{}

//go:noinline
func (*cart) sixty() { middle(600000) } // sixty

//go:noinline
func thirty() { churn(300000) } // thirty

//go:noinline
func ten() { churn(100000) } // ten

//go:noinline
func checkout(c *cart) { c.sixty() } // checkout

//go:noinline
func search() { thirty() } // search

func browse() { ten() } // browse

func main() {
	for turn := 0; turn < 200; turn++ {
		checkout(&cart{}) // main-checkout
		search()          // main-search
		browse()          // main-browse
	}
}
