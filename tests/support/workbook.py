import openpyxl


def workbook(path, **sheets):
    """Save the sheets, each a list of rows. The book is returned for further changes."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book
