// Runs over the positions that it keeps, one of whose axes is spread over the lanes, unless the lanes
// share each row that it folds.
static void $NAME(
    $PARAMETERS)
{
    $SIZES
    $EACH_ROW {
        $BODY
    }
}
