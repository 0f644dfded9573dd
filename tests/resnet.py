"""ResNets in PyTorch, with the names that timm gives their weights."""

from torch import nn


class Block(nn.Module):
    def __init__(self, channels, width, stride, bottleneck):
        super().__init__()
        plan = (
            [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            if bottleneck
            else [(width, 3, stride), (width, 3, 1)]
        )
        self.count, self.outputs = len(plan), channels
        for n, (filters, size, step) in enumerate(plan, 1):
            self.add_module(
                f"conv{n}", nn.Conv2d(self.outputs, filters, size, step, size // 2, bias=False)
            )
            self.add_module(f"bn{n}", nn.BatchNorm2d(filters))
            self.outputs = filters
        projection = nn.Conv2d(channels, filters, 1, stride, bias=False), nn.BatchNorm2d(filters)
        self.downsample = nn.Sequential(*projection if channels != filters else ())

    def forward(self, x):
        y = x
        for n in range(1, self.count + 1):
            y = getattr(self, f"bn{n}")(getattr(self, f"conv{n}")(y.relu_() if n > 1 else y))
        return y.add_(self.downsample(x)).relu_()


class ResNet(nn.Module):
    def __init__(self, counts, bottleneck, classes):
        super().__init__()
        self.conv1, self.bn1, channels = (
            nn.Conv2d(3, 64, 7, 2, 3, bias=False),
            nn.BatchNorm2d(64),
            64,
        )
        for stage, count in enumerate(counts):
            self.add_module(f"layer{stage + 1}", blocks := nn.Sequential())
            for n in range(count):
                blocks.append(Block(channels, 64 << stage, 1 + bool(stage and not n), bottleneck))
                channels = blocks[-1].outputs
        self.fc = nn.Linear(channels, classes)

    def forward(self, x):
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu_(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))
