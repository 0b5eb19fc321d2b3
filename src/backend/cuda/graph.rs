//! A chain of kernels as a CUDA graph. It is built node by node: capturing a stream would take in the
//! launches of other threads, and make any wait for the whole device an error.

use std::ptr;

use super::Chip;
use super::bindings::answer;
use super::driver::{self, Code, Driver, Edge, KernelNode, LaunchAttribute};
use crate::backend::{Argument, GpuLaunch, LaunchGraph};
use crate::error::{Result, error};

pub struct Graph {
    chip: &'static Chip,
    graph: driver::Graph,
    /// Made when the sequence first ends.
    executable: Option<driver::GraphExec>,
    nodes: Vec<Node>,
    /// How many launches of the current sequence have been given.
    given: usize,
}

struct Node {
    node: driver::GraphNode,
    function: driver::Function,
    arguments: Vec<Argument>,
}

// SAFETY: a graph may be used from any thread, by one at a time.
unsafe impl Send for Graph {}

impl Graph {
    pub fn new(chip: &'static Chip) -> Result<Self> {
        // SAFETY: the driver writes the handle.
        let graph =
            chip.call(|driver| unsafe { answer(|graph| driver.cuGraphCreate(graph, 0)) })?;
        Ok(Self { chip, graph, executable: None, nodes: Vec::new(), given: 0 })
    }

    /// Takes the next launch of the sequence, as `kernel`. Our context must be current.
    ///
    /// # Safety
    /// `kernel` has an argument for each parameter of its function, which outlives the graph.
    pub unsafe fn give(
        &mut self,
        driver: &Driver,
        launch: &GpuLaunch<'_>,
        kernel: &KernelNode,
        cluster: Option<LaunchAttribute>,
    ) -> Result<(), Code> {
        self.given += 1;
        // SAFETY: the handles are this graph's, and the driver copies the arguments.
        unsafe {
            if let Some(executable) = self.executable {
                let known = self.nodes.get_mut(self.given - 1);
                let known = known.filter(|own| own.function == kernel.function);
                let known = known.ok_or(Code::NOT_FOUND)?;
                // A launch that is already enqueued keeps the old arguments.
                if known.arguments != launch.arguments {
                    driver.cuGraphExecKernelNodeSetParams_v2(executable, known.node, kernel)?;
                    launch.arguments.clone_into(&mut known.arguments);
                }
                return Ok(());
            }
            let node = answer(|node| {
                driver.cuGraphAddKernelNode_v2(node, self.graph, ptr::null(), 0, kernel)
            })?;
            if let Some(cluster) = cluster {
                driver.cuGraphKernelNodeSetAttribute(node, cluster.id, cluster.value.as_ptr())?;
            }
            if let Some(Node { node: last, .. }) = self.nodes.last() {
                // Drivers before 12.3 have only plain edges.
                let edge = &Edge::PROGRAMMATIC;
                let overlaps = launch.starts_early
                    && self.chip.overlaps_launches()
                    && driver.cuGraphAddDependencies_v2(self.graph, last, &node, edge, 1).is_ok();
                if !overlaps {
                    driver.cuGraphAddDependencies(self.graph, last, &node, 1)?;
                }
            }
            let (function, arguments) = (kernel.function, launch.arguments.into());
            self.nodes.push(Node { node, function, arguments });
        }
        Ok(())
    }
}

impl LaunchGraph for Graph {
    fn end(&mut self) -> Result<()> {
        if std::mem::take(&mut self.given) != self.nodes.len() {
            return Err(error!(Unsupported, "the graph was made for other launches"));
        }
        if self.executable.is_none() {
            // SAFETY: the graph is live, and the driver writes the handle.
            self.executable = Some(self.chip.call(|driver| unsafe {
                answer(|executable| driver.cuGraphInstantiateWithFlags(executable, self.graph, 0))
            })?);
        }
        Ok(())
    }

    unsafe fn launch(&mut self) -> Result<()> {
        let executable = self.executable.expect("the sequence has ended");
        // SAFETY: the caller vouches for the launches.
        self.chip.call(|driver| unsafe { driver.cuGraphLaunch(executable, self.chip.stream) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handles are not used again, and the driver lets queued launches end.
        let _ = self.chip.call(|driver| unsafe {
            self.executable.into_iter().try_for_each(|own| driver.cuGraphExecDestroy(own))?;
            driver.cuGraphDestroy(self.graph)
        });
    }
}
