"""DQN on CartPole-v1, beside Stable-Baselines3: `python -m benchmarks.dqn`."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

import gymnasium

from samediff.rl import DQN

TASK, SOLVED, EPISODES = "CartPole-v1", 475, 100
STEPS, BETWEEN_TESTS = 50_000, 2560


def steps_to_solve(seed):
    """After how many steps the greedy policy first has the mean return that solves the task."""
    agent = DQN(gymnasium.make(TASK), seed=seed)
    while agent.steps + BETWEEN_TESTS <= STEPS:
        agent.fit(BETWEEN_TESTS, progress=False)
        # The short test saves time. The long one, on other episodes, decides.
        if agent.evaluate(3).mean() >= SOLVED and agent.evaluate(EPISODES, seed=3).mean() >= SOLVED:
            return agent.steps
    return None


def ours(steps):
    """Plain DQN with Huber's loss, as Stable-Baselines3 has no other."""
    agent = DQN(gymnasium.make(TASK), double=False, error_clamp=1, seed=0)
    start = time.perf_counter()
    agent.fit(steps, progress=False)
    return steps / (time.perf_counter() - start)


def theirs(steps, threads, settings):
    import stable_baselines3
    import torch

    torch.set_num_threads(threads or torch.get_num_threads())
    same = ("gamma", "batch_size", "buffer_size", "learning_starts", "gradient_steps")
    agent = stable_baselines3.DQN(
        "MlpPolicy",
        gymnasium.make(TASK),
        learning_rate=1e-3,
        train_freq=settings["train_every"],
        target_update_interval=settings["target_every"],
        exploration_fraction=settings["epsilon_steps"] / steps,
        exploration_final_eps=settings["epsilon_end"],
        policy_kwargs={"net_arch": [256, 256]},
        device="cpu",
        seed=0,
        **{name: settings[name] for name in same},
    )
    start = time.perf_counter()
    agent.learn(steps)
    return agent.num_timesteps / (time.perf_counter() - start)


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dqn", description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=20_480, help="in a timed run")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    for seed in range(options.seeds):
        steps = steps_to_solve(seed)
        print(
            f"Seed {seed}:", f"solved after {steps:,} steps" if steps else "not solved", flush=True
        )
    settings = DQN(gymnasium.make(TASK)).settings
    runs = {
        "samediff": (ours, options.steps),
        "Stable-Baselines3, one thread": (theirs, options.steps, 1, settings),
        "Stable-Baselines3, all threads": (theirs, options.steps, None, settings),
    }
    rounds = [{name: alone(*run) for name, run in runs.items()} for _ in range(options.rounds)]
    for name in runs if rounds else ():
        print(f"{name}: {median(found[name] for found in rounds):,.0f} steps a second")


if __name__ == "__main__":
    main()
