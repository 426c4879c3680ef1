"""Where the `unifilar` command starts."""

import gc


def start() -> None:
    # Collecting garbage among the libraries' own objects would be a quarter of the start-up.
    gc.disable()
    from unifilar_cli.main import main

    gc.freeze()
    gc.enable()
    main()
