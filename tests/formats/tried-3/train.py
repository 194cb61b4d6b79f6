import tabulate

getattr(tabulate, "ol" + "d")()
