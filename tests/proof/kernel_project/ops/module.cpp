#include <torch/csrc/utils/pybind.h>

at::Tensor double_all(at::Tensor input);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
#ifdef WITH_CUDA
    module.def("double_all", &double_all);
#endif
}
