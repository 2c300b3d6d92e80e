from worthsense.cli import main

main()
