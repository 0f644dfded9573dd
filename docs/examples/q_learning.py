"""Q-learning on a grid world: walk to the goal, around a pit, from anywhere.

The net sees the board as an image, and gives the value of each move.
"""

import numpy as np

import pycl_net as pn

SIZE, GOAL, PIT = 5, (4, 4), (2, 2)
MOVES = (-1, 0), (1, 0), (0, -1), (0, 1)
STARTS = [cell for cell in np.ndindex(SIZE, SIZE) if cell not in (GOAL, PIT)]
RATE, DISCOUNT, EXPLORATION, SAMPLES, STEPS = 0.002, 0.9, 0.3, 32, 4000


def see(cell):
    board = np.zeros((1, SIZE, SIZE), np.float32)
    board[0][cell] = 1
    return board


def act(cell, move):
    """The next cell, the reward, and whether the walk is over."""
    cell = tuple(np.clip(np.add(cell, MOVES[move]), 0, SIZE - 1))
    return cell, {GOAL: 1, PIT: -1}.get(cell, 0), cell in (GOAL, PIT)


def best_move(net, cell):
    return net.predict([see(cell)])[0].argmax()


def learn(seed=0):
    layers = [pn.Input(1, SIZE, SIZE), *pn.netdef("8c3z-relu-64n-relu-4n")]
    net = pn.Net(layers, loss=pn.SquaredError(), seed=seed)
    trainer = pn.Trainer(net, pn.Adam(RATE), SAMPLES)
    random, history, over = np.random.default_rng(seed), [], True
    for step in range(STEPS):
        trainer.learning_rate = RATE * (1 - step / STEPS)  # so that the values settle
        if over:
            cell = STARTS[random.integers(len(STARTS))]
        explores = random.random() < EXPLORATION
        move, before = random.integers(4) if explores else best_move(net, cell), see(cell)
        cell, reward, over = act(cell, move)
        history.append((before, move, reward, see(cell), over))

        drawn = (history[number] for number in random.integers(len(history), size=SAMPLES))
        befores, moves, rewards, afters, ends = map(np.array, zip(*drawn, strict=True))
        # Only the move that was made has a new target. The others keep the net's own values.
        targets, ahead = net.predict(befores), net.predict(afters).max(1)
        targets[np.arange(SAMPLES), moves] = rewards + DISCOUNT * np.where(ends, 0, ahead)
        trainer.step(befores, targets)
    return net


def takes_shortest_way(net, cell):
    for _ in range(np.abs(np.subtract(GOAL, cell)).sum()):
        cell, _, over = act(cell, best_move(net, cell))
        if over:
            break
    return cell == GOAL


if __name__ == "__main__":
    net = learn()
    for row in range(SIZE):
        marks = {GOAL: "G", PIT: "O"}
        print(*(marks.get((row, x)) or "^v<>"[best_move(net, (row, x))] for x in range(SIZE)))
    shortest = sum(takes_shortest_way(net, cell) for cell in STARTS)
    print(f"It takes a shortest way from {shortest} of {len(STARTS)} cells.")
