// Spends 60, 30 and 10 percent of its work in three functions, which all end up inside main.
// A comment that ends a line names it for the tests.
use std::hint::black_box;

#[inline(always)]
fn churn(mut x: u64, rounds: u32) -> u64 {
    for _ in 0..black_box(rounds) {
        x = x.wrapping_mul(x) % 1000003 + 7;
    }
    x
}

#[inline]
fn sixty(x: u64) -> u64 {
    churn(x, 600000)
}

#[inline]
fn thirty(x: u64) -> u64 {
    churn(x, 300000)
}

#[inline]
fn ten(x: u64) -> u64 {
    churn(x, 100000)
}

#[inline]
fn checkout(x: u64) -> u64 {
    sixty(x)
}

#[inline]
fn search(x: u64) -> u64 {
    thirty(x)
}

fn main() {
    let turns: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let mut x = 1;
    for _ in 0..turns {
        x = checkout(x); // main-checkout
        x = search(x); // main-search
        x = ten(x); // main-ten
    }
    black_box(x);
}
