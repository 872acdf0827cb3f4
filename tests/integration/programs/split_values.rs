// A site in an inlined function, beneath inlined code of the standard library.
#[inline(always)]
fn make_row(size: usize) -> Vec<u8> {
    Vec::with_capacity(size) // line: make_row
}

fn main() {
    let row = make_row(123455 + std::env::args().count());
    println!("{:p}", row.as_ptr());
}
