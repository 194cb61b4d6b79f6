import doubling
import torch

print(doubling.double_all(torch.ones(3, device="cuda")))
