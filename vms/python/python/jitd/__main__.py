"""`python -m jitd ARGUMENTS` is `python ARGUMENTS` with the JIT on."""

from jitd._launch import main

if __name__ == "__main__":
    main()
