//! Graphs, and their capture from streams.

use super::arrays::BoxCopy;
use super::copies::{INFERRED, run};
use super::launch::KernelNode;
use super::streams::HostCall;
use crate::boundary::{Items, Out, give, offer};
use device::command::Command;
use device::error::{Error, Status};
use device::queues::StreamHandle;
use device::runtime::Runtime;
use device::transfers::{plane, rows};

/// `cudaMemsetParams` and `CUDA_MEMSET_NODE_PARAMS`
#[repr(C)]
struct FillNode {
    addr: u64,
    pitch: u64,
    value: u32,
    element: u32,
    width: u64,
    height: u64,
}

type Nodes = Items<u64>;

api! {
    fn cudaStreamBeginCapture | cudaStreamBeginCapture_ptsz | cuStreamBeginCapture_v2 | cuStreamBeginCapture_v2_ptsz(runtime, stream: StreamHandle) {
        runtime.stream(stream).and_then(|stream| runtime.begin_capture(stream))
    }

    fn cudaStreamEndCapture | cudaStreamEndCapture_ptsz | cuStreamEndCapture | cuStreamEndCapture_ptsz(runtime, stream: StreamHandle, graph: Out<u64>) {
        let ended = runtime.stream(stream).and_then(|stream| runtime.end_capture(stream));
        offer(graph, ended.unwrap_or(0));
        ended.map(drop)
    }

    fn cudaStreamIsCapturing | cudaStreamIsCapturing_ptsz | cuStreamIsCapturing | cuStreamIsCapturing_ptsz(runtime, stream: StreamHandle, status: Out<u32>) {
        let stream = runtime.stream(stream)?;
        give(status, runtime.capture_of(stream).map_or(0, |capture| 1 + u32::from(capture.is_invalid)))
    }

    fn cudaStreamGetCaptureInfo | cudaStreamGetCaptureInfo_ptsz | cuStreamGetCaptureInfo_v3 | cuStreamGetCaptureInfo_v3_ptsz(runtime, stream: StreamHandle, status: Out<u32>, id: Out<u64>, graph: Out<u64>, tails: Out<*const u64>, edges: Out<usize>, count: Out<usize>) {
        let stream = runtime.stream(stream)?;
        let Some(capture) = runtime.capture_of(stream) else { return give(status, 0) };
        offer(id, capture.graph);
        offer(graph, capture.graph);
        offer(tails, capture.tails.as_ptr());
        offer(edges, 0);
        offer(count, capture.tails.len());
        give(status, 1 + u32::from(capture.is_invalid))
    }

    // No call is forbidden for another thread's capture.
    fn cudaThreadExchangeStreamCaptureMode | cuThreadExchangeStreamCaptureMode(_) { Ok(()) }

    fn cudaGraphCreate | cuGraphCreate(runtime, graph: Out<u64>) { give(graph, runtime.create_graph()) }
    fn cudaGraphClone | cuGraphClone(runtime, clone: Out<u64>, graph: u64) { give(clone, runtime.clone_graph(graph)?) }
    fn cudaGraphDestroy | cuGraphDestroy(runtime, graph: u64) { runtime.destroy_graph(graph) }

    fn cudaGraphAddKernelNode | cuGraphAddKernelNode_v2(runtime, node: Out<u64>, graph: u64, after: Nodes, count: usize, how: Option<&KernelNode>) {
        let command = how.ok_or(Error::InvalidValue)?.command(runtime)?;
        give(node, runtime.add_node(graph, command, after.first(count)?)?)
    }

    fn cudaGraphAddMemcpyNode(runtime, node: Out<u64>, graph: u64, after: Nodes, count: usize, how: Option<&BoxCopy>) {
        let command = how.ok_or(Error::InvalidValue)?.command(runtime, true)?;
        give(node, runtime.add_node(graph, command, after.first(count)?)?)
    }

    fn cudaGraphAddMemcpyNode1D(runtime, node: Out<u64>, graph: u64, after: Nodes, count: usize, to: u64, from: u64, bytes: u64) {
        let command = run(runtime, [to, from], bytes, INFERRED, true)?;
        give(node, runtime.add_node(graph, command, after.first(count)?)?)
    }

    fn cudaGraphAddMemsetNode | cuGraphAddMemsetNode(runtime, node: Out<u64>, graph: u64, after: Nodes, count: usize, how: Option<&FillNode>) {
        let command = how.ok_or(Error::InvalidValue)?.command(runtime)?;
        give(node, runtime.add_node(graph, command, after.first(count)?)?)
    }

    fn cudaGraphAddHostNode | cuGraphAddHostNode(runtime, node: Out<u64>, graph: u64, after: Nodes, count: usize, how: Option<&HostCall>) {
        let command = Command::Host(how.ok_or(Error::InvalidValue)?.function()?);
        give(node, runtime.add_node(graph, command, after.first(count)?)?)
    }

    fn cudaGraphAddChildGraphNode | cuGraphAddChildGraphNode(runtime, node: Out<u64>, graph: u64, after: Nodes, count: usize, child: u64) {
        let command = runtime.graph(child)?.as_command()?;
        give(node, runtime.add_node(graph, command, after.first(count)?)?)
    }

    fn cudaGraphAddEmptyNode | cuGraphAddEmptyNode(runtime, node: Out<u64>, graph: u64, after: Nodes, count: usize) {
        give(node, runtime.add_node(graph, Command::Sequence(Vec::new()), after.first(count)?)?)
    }

    fn cudaGraphAddDependencies | cuGraphAddDependencies_v2(runtime, graph: u64, from: Nodes, to: Nodes, _edges: usize, count: usize) {
        let mut edges = from.first(count)?.iter().zip(to.first(count)?);
        edges.try_for_each(|(&from, &to)| runtime.add_dependency(graph, from, to))
    }

    fn cudaGraphKernelNodeSetParams | cuGraphKernelNodeSetParams_v2(runtime, node: u64, how: Option<&KernelNode>) {
        let command = how.ok_or(Error::InvalidValue)?.command(runtime)?;
        runtime.set_node(node, command)
    }

    fn cudaGraphGetNodes | cuGraphGetNodes(runtime, graph: u64, nodes: Nodes, count: Option<&mut usize>) {
        list(runtime.graph(graph)?.nodes.iter().map(|node| node.handle).collect(), nodes, count)
    }

    fn cudaGraphGetRootNodes | cuGraphGetRootNodes(runtime, graph: u64, nodes: Nodes, count: Option<&mut usize>) {
        let roots = runtime.graph(graph)?.nodes.iter().filter(|node| node.after.is_empty());
        list(roots.map(|node| node.handle).collect(), nodes, count)
    }

    fn cudaGraphNodeGetDependencies | cuGraphNodeGetDependencies_v2(runtime, node: u64, nodes: Nodes, _edges: usize, count: Option<&mut usize>) {
        list(runtime.node(node)?.1, nodes, count)
    }

    fn cudaGraphNodeGetType | cuGraphNodeGetType(runtime, node: u64, kind: Out<u32>) {
        give(kind, match &runtime.node(node)?.0.command {
            Command::Launch(_) | Command::Modelled(..) => 0,
            Command::Copy(_) | Command::Prefetch { .. } => 1,
            Command::Fill(_) => 2,
            Command::Host(_) => 3,
            Command::Sequence(commands) => 4 + u32::from(commands.is_empty()),
        })
    }

    fn cudaGraphInstantiate | cudaGraphInstantiateWithFlags | cuGraphInstantiateWithFlags(runtime, executable: Out<u64>, graph: u64) {
        give(executable, runtime.instantiate(graph)?)
    }

    fn cudaGraphExecDestroy | cuGraphExecDestroy(runtime, executable: u64) { runtime.destroy_executable(executable) }
    fn cudaGraphUpload | cudaGraphUpload_ptsz | cuGraphUpload | cuGraphUpload_ptsz(_) { Ok(()) }

    fn cudaGraphExecKernelNodeSetParams | cuGraphExecKernelNodeSetParams_v2(runtime, executable: u64, node: u64, how: Option<&KernelNode>) {
        let command = how.ok_or(Error::InvalidValue)?.command(runtime)?;
        runtime.set_executable_node(executable, node, command)
    }

    // Its result is 0 for success and 2 for another topology, and names no node.
    fn cudaGraphExecUpdate | cuGraphExecUpdate_v2(runtime, executable: u64, graph: u64, result: Out<[u64; 3]>) {
        let status = runtime.update_executable(executable, graph);
        offer(result, [2 * u64::from(status.is_err()), 0, 0]);
        status
    }

    fn cudaGraphLaunch | cudaGraphLaunch_ptsz | cuGraphLaunch | cuGraphLaunch_ptsz(unlocked call, executable: u64, stream: StreamHandle) {
        let steps = call.locked(|runtime| runtime.stream(stream).and_then(|it| runtime.plan_launch(executable, it)))?;
        for step in steps {
            call.locked(|runtime| runtime.take_step(step))?.into_iter().for_each(|function| function());
        }
        Ok(())
    }
}

impl FillNode {
    fn command(&self, runtime: &Runtime) -> Status<Command> {
        let value = self.value.to_le_bytes();
        let pattern = value.get(..self.element as usize).filter(|it| it.len().is_power_of_two());
        let width = self.width.saturating_mul(self.element.into());
        let target = rows(self.addr, if self.height == 1 { width } else { self.pitch });
        runtime.fill(target, pattern.ok_or(Error::InvalidValue)?, plane(width, self.height), true)
    }
}

/// With no array, it gives only their number.
fn list(all: Vec<u64>, nodes: Nodes, count: Option<&mut usize>) -> Status {
    let count = count.ok_or(Error::InvalidValue)?;
    nodes.fill(
        *count,
        all.iter()
            .copied()
            .chain(std::iter::repeat(0))
            .take(*count * usize::from(!nodes.is_null())),
    );
    *count = if nodes.is_null() { all.len() } else { all.len().min(*count) };
    Ok(())
}
