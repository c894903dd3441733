from sealsim.cli import main

main()
