//! For each line of input, spins in a generic method, with a function inlined into it.
mod geometry {
    pub struct Square<T>(pub T);

    #[inline(always)]
    fn step(sink: &mut u64, i: u64) {
        unsafe { std::ptr::write_volatile(sink, std::ptr::read_volatile(sink) + i) }
    }

    impl<T: Copy + Into<u64>> Square<T> {
        #[inline(never)]
        pub fn hot(&self) -> u64 {
            let mut sink = 0;
            for i in 0..self.0.into() {
                step(&mut sink, i);
            }
            sink
        }
    }
}

fn main() {
    let square = geometry::Square(100_000_000 + std::env::args().count() as u32);
    println!("ready");
    for _ in std::io::stdin().lines() {
        square.hot();
        println!("done");
    }
}
