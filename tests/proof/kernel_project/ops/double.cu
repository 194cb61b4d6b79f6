// Written for a PyTorch before 2.6, which still took input.type() below.
#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>

template <typename Number> __global__ void double_one(const Number *in, Number *out) {
    const unsigned index = blockIdx.x;
    out[index] = 2 * in[index];
}

at::Tensor double_all(at::Tensor input) {
    at::Tensor output = at::empty_like(input);
    AT_DISPATCH_FLOATING_TYPES(input.type(), "double_all", [&] {
        double_one<<<input.numel(), 1>>>(input.data_ptr<scalar_t>(), output.data_ptr<scalar_t>());
    });
    return output;
}
