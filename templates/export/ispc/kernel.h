// Runs one launch, as loops over the axes that are not reduced. The lanes take one of those axes, except in an
// inner reduction, where they share each row.
static void $NAME(
    $PARAMETERS)
{
    $SIZES
    $EACH_ROW {
        $BODY
    }
}
