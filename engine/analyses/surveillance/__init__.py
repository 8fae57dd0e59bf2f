"""In which months should survivors be scanned?"""
