//! Small runs that are drawn as timelines, with the exact figures that each must give.

mod causes;
mod drawing;
mod gpus;
mod properties;
mod waits;
