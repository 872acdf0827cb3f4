// Each marked line is the site of its allocations, and `type:` gives the truth for it.
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

struct Order {
    _fields: [u64; 3],
}
struct Refund {
    _fields: [u64; 3],
}

#[inline(never)]
fn keep<T>(value: &T) {
    unsafe { std::ptr::read_volatile(&(value as *const T)) };
}

#[inline(never)]
fn fill_vectors(count: u64) {
    let mut orders = Vec::new();
    let mut refunds = Vec::new();
    for id in 0..count {
        orders.push(Order { _fields: [id; 3] }); // type: typed_values::Order
        refunds.push(Refund { _fields: [id; 3] }); // type: typed_values::Refund
    }
    let numbers: Vec<u32> = Vec::with_capacity(12 * count as usize); // type: u32
    keep(&(orders, refunds, numbers));
}

#[inline(never)]
fn fill_others(count: u64) {
    let mut text = String::new();
    let name = "x".repeat(count as usize / 20); // type: String
    let mut prices = HashMap::new();
    for id in 0..count {
        text.push_str("a few more words at the end"); // type: String
        prices.insert(id, id as f64); // type: HashMap<u64, f64> table
        keep(&Box::new(Order { _fields: [id; 3] })); // type: typed_values::Order
        keep(&Rc::new(Refund { _fields: [id; 3] })); // type: typed_values::Refund
        keep(&Arc::new(Order { _fields: [id; 3] })); // type: typed_values::Order
        keep(&Box::new([id; 4])); // type: u64
        keep(&name.clone()); // type: String
        keep(&format!("{} is number {}", name, id)); // type: String
    }
    keep(&(text, prices));
}

fn main() {
    let count = unsafe { std::ptr::read_volatile(&1000) };
    fill_vectors(count);
    fill_others(count);
}
