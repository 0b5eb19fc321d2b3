//! The whole library through its public interface, on every device present, or on exactly those
//! that `NDEXPR_TEST_DEVICES` lists.

mod accuracy;
mod blas;
mod broadcasting;
mod caches;
mod devices;
mod environment;
mod fold_fusion;
mod fold_shapes;
mod fusion;
mod generated;
mod host;
mod huge;
mod inspection;
mod interface;
mod long_loops;
mod memory;
mod mistakes;
mod model;
mod operations;
mod product_fusion;
mod products;
mod random;
mod random_folds;
mod random_products;
mod random_views;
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
