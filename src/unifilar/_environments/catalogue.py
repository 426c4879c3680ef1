"""Every environment that a spec can name. To add one, write its file and list it here."""

from unifilar._environments.key_door import KeyDoor
from unifilar._environments.processes import Coin, Even, GoldenMean, Lag, RandomRandomXor
from unifilar._environments.random_machine import RandomMachine
from unifilar._environments.t_maze import TMaze
from unifilar._environments.tiger import Tiger

EnvironmentSpec = (
    KeyDoor | TMaze | Tiger | RandomMachine | Coin | GoldenMean | Even | RandomRandomXor | Lag
)
