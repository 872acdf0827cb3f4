// The containers of Qt 5 and Qt 6, as programs use them. `type:` gives the truth for a line. Order and Refund are laid out alike, so
// that a compiler can share their code.
#include <QByteArray>
#include <QHash>
#include <QList>
#include <QMap>
#include <QSet>
#include <QSharedPointer>
#include <QString>
#include <QStringList>
#include <QVarLengthArray>
#include <QVector>

#include "typed.h"

// clang-format off
int main() {
  FILL(each.append(Order{}), QVector<Order>)  // type: Order
  FILL(each.append(Refund{}), QVector<Refund>)  // type: Refund
  FILL(each.append(Order{}), QList<Order>)  // type: Order | QList<Order> array
  FILL(each.append(i), QList<int>)  // type: int | QList<int> array
  FILL(each.append(Order{}), QVarLengthArray<Order, 4>)  // type: Order
  FILL(each[i].id = i, QHash<int, Order>)  // type: QHash<int, Order> node | QHash<int, Order> buckets
  FILL(each[i].id = i, QHash<int, Refund>)  // type: QHash<int, Refund> node | QHash<int, Refund> buckets
  FILL(each.insert(i), QSet<long>)  // type: QSet<long> node | QSet<long> buckets
  FILL(each[i].id = i, QMap<int, Order>)  // type: QMap<int, Order> node | QMap<int, Order> header
  FILL(each.insert(i, {}), QMultiMap<int, Refund>)  // type: QMultiMap<int, Refund> node | QMultiMap<int, Refund> header
  FILL(each += QLatin1String("a few more words"), QString)  // type: QString
  FILL(each += "a few more words", QByteArray)  // type: QByteArray
  REPEAT use(QString::number(i).constData());  // type: QString
  REPEAT use(QString::fromUtf8("a few more words").constData());  // type: QString
  REPEAT use(QByteArray(opaque(50), 'x').constData());  // type: QByteArray
  REPEAT use(QSharedPointer<Order>::create().data());  // type: Order
}
// clang-format on
