// All its time is in a trait's method, until it is killed.
pub trait Count {
    fn count(&self) -> u64;
}

pub struct Tally<T>(T);

impl<T: Copy + Into<u64>> Count for Tally<T> {
    #[inline(never)]
    fn count(&self) -> u64 {
        (0..self.0.into()).fold(3u64, |value, i| value.wrapping_mul(value).wrapping_add(i))
    }
}

fn main() {
    let mut rounds = std::env::args().count() as u32;
    loop {
        rounds = Tally(rounds | 1 << 20).count() as u32 & 0xffff;
        unsafe { std::ptr::read_volatile(&rounds) };
    }
}
