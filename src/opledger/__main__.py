import gc


def main() -> None:
    # Imports make many objects and no garbage. Collecting less often, and not at all on the way
    # out, saves about a sixth of a short command's time.
    gc.set_threshold(100_000)
    from opledger.cli import app

    try:
        app.main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
