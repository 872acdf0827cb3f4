"""Starts two workers by each of multiprocessing's methods. Each holds 20,000,000 bytes for a moment."""
import multiprocessing


def work(results):
    results.put(len(bytearray(20_000_000)))


if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        context = multiprocessing.get_context(method)
        results = context.Queue()
        workers = [context.Process(target=work, args=(results,)) for _ in range(2)]
        for worker in workers:
            worker.start()
        print(method, results.get() + results.get(), flush=True)
        for worker in workers:
            worker.join()
            assert worker.exitcode == 0
