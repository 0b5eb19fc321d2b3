//! The whole library through its public interface, on every device present, or on exactly those
//! that `NDEXPR_TEST_DEVICES` lists.

mod accuracy;
mod blas;
mod broadcasting;
mod caches;
mod complex;
mod costs;
mod devices;
#[path = "../environment/mod.rs"]
mod environment;
mod exports;
mod fusion;
mod generated;
mod host;
mod huge;
mod inspection;
mod interface;
mod kernels;
mod long_loops;
mod losses;
mod memory;
mod mistakes;
mod model;
mod moves;
mod operations;
mod product_fusion;
mod products;
mod programs;
mod random;
mod random_products;
mod random_programs;
mod random_ranges;
mod random_reductions;
mod ranges;
mod reduction_fusion;
mod reduction_shapes;
mod reductions;
mod solvers;
mod support;
mod tensor_cores;
mod threads;
mod tiles;
mod time_stepping;
mod view_mistakes;
mod views;
mod writes;
