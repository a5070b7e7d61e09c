use kernweave::graph;

#[graph]
async fn asynchronous() {}

#[graph]
const fn constant() {}

#[graph(name = "other")]
fn with_arguments() {}

#[graph]
struct NotAFunction;

fn main() {
    // The items are still there, so these add no errors.
    let _ = (asynchronous(), constant(), with_arguments(), NotAFunction);
}
