// Returns false if an index was out of range, which stops the thread.
FUNCTION bool $NAME(
    $PARAMETERS)
{
    $BODY
    return true;
}
