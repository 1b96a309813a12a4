from sg_unblocker.cli import main

main()
