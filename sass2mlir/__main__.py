from sass2mlir.cli import main

if __name__ == "__main__":
    main()
