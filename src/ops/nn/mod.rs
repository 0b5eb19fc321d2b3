//! The layers of neural networks that are more than a line of operators. `docs/guide/nn.md` says what each costs.

mod attention;
mod conv;
mod softmax;

pub use attention::{Mask, attention};
pub use conv::conv2d;
pub use softmax::{log_softmax, logsumexp, softmax};
